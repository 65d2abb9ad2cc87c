"""The only code that runs programs or asks the operating system about them."""
