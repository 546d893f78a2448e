"""SPRAAK's text files, as its manual describes them. They were not tried against SPRAAK."""
