"""Pictures: what each panel shows, and the two ways of drawing them."""
