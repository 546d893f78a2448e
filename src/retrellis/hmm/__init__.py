"""States, graphs and the trellis kernels. Takes only arrays and integer ids."""
