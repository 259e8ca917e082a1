"""`tileport capture`, outside the program. What runs inside it is in `runner/user_python`."""
