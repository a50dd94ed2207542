"""The web page that `loopx serve` shows, where the owner reviews and answers from any browser."""
