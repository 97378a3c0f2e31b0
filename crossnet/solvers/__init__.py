"""Transduction over product graphs (Liu and Yang, 2015), for two or more sides."""
