"""How a model is estimated and refitted, apart from where its rows came from and how it prints."""
