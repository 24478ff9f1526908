"""From a submission to a stored run. Every command, the server and the API go through here."""
