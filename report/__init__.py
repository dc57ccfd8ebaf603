"""Incidents to words and pictures: e-mail, Markdown and Slack."""
