"""What any program needs: errors, jobs, child processes, files and settings."""
