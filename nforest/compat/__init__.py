"""Stand-ins for other libraries' landmark interfaces."""
