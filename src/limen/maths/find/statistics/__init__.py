"""What scores a row for find, and how each kind is learned."""
