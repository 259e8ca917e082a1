"""The data that the other packages pass around: launches, kernel facts, programs and reports."""
