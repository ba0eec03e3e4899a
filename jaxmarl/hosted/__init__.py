"""Episodes from games on the host: acting, collecting, and training beside them."""
