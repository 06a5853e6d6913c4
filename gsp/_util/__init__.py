"""What every package needs: checks, errors, limits, progress, files and pickles."""
