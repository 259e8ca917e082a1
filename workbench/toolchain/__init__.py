"""cargo, the lowerer and the assembler."""
