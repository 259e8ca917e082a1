"""Terms over integers, truth values and opaque floats, and the solver that decides them."""
