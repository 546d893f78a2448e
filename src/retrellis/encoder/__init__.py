"""Pretrained speech encoders: a robust view of the speech, beside the front end's sharp one."""
