# An MCP server on standard input and output, of the kind that knows only `initialize`. It notes what it does in files.
echo $$ >> starts
sleep 600 > /dev/null 2>&1 &
echo $! >> children
[ -e broken ] && echo "no licence for $API_TOKEN" >&2 && exit 1

tool() { printf '{"name":"%s","description":"A tool","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}' "$1"; }
answer() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
say() { answer "\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}],\"isError\":${2:-false}}"; }

while read -r line; do
  id=$(printf '%s' "$line" | sed -n 's/^{"jsonrpc":"2.0","id":\([0-9]*\).*/\1/p')
  case $line in
    *'"initialize"'*) answer '"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"sh","version":"1"}}' ;;
    *'"tools/list"'*) answer "\"result\":{\"tools\":[$(tool get-rate),$(tool env),$(tool book),$(tool decline),$(tool die)]}" ;;
    *'"get-rate"'*) answer '"result":{"content":[{"type":"text","text":"x","annotations":{"priority":0.5}}],"structuredContent":{"rate":7.4610000000000000001}}' ;;
    *'"env"'*) say "token $API_TOKEN, own ${CLERKD_OWN:-unset}" ;;
    *'"book"'*) printf '%s\n' "$line" >> bookings; [ -e slow ] && sleep 600; say booked ;;
    *'"decline"'*) say "no trucks" true ;;
    *'"die"'*) exit 1 ;;
    *) [ -z "$id" ] || answer '"error":{"code":-32601,"message":"no such method"}' ;;
  esac
done
