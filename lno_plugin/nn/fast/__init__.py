"""What makes the equations fast, and changes no result beyond rounding."""
