from pydantic import BaseModel, FilePath, SecretStr


class SearchSettings(BaseModel):
    search_url: str = "http://127.0.0.1:9200"
    search_username: str | None = None
    search_password: SecretStr | None = None
    search_ca_file: FilePath | None = None
    search_index: str = "streams-entities"
