"""Each interface beside what a user could pick instead: `make bench DATA=FOLDER`."""
