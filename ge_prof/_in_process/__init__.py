"""What runs in the profiled process. Of other packages it imports only cffi."""
