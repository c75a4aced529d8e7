# Installs the library for C++ users.
