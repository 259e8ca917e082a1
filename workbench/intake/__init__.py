"""Getting launches for kernels: from files, by capturing a program, or by guessing."""
