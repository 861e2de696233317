mod books;
mod index;
