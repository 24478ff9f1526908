"""The one road from a submission to a record, which every command, the server and the API take."""
