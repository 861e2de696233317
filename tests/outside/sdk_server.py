"""An MCP server made with the official SDK. With a port it serves HTTP, and else standard input and output."""

import sys

try:
    from mcp.server.mcpserver import MCPServer
except ImportError:
    from mcp.server.fastmcp import FastMCP as MCPServer

server = MCPServer("freight")


@server.tool()
def quote(kilograms: float) -> dict[str, float]:
    """The price of a shipment."""
    return {"price": kilograms * 0.5}


@server.tool(name="book-truck")
def book(city: str) -> str:
    """Book a truck."""
    with open("bookings", "a") as bookings:
        print(city, file=bookings)
    return f"A truck goes to {city}."


if len(sys.argv) > 1:
    import uvicorn

    uvicorn.run(server.streamable_http_app(), host="127.0.0.1", port=int(sys.argv[1]), log_level="error")
else:
    server.run()
