import re
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field, FilePath, SecretStr
from pydantic_settings import NoDecode

from streams.config.lists import split_commas

# Only those with a public key: with a shared one, whoever can check a token could forge one.
Algorithm = Literal["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512"]
Algorithms = Annotated[tuple[Algorithm, ...], NoDecode, BeforeValidator(split_commas)]


class SignInSettings(BaseModel):
    """OpenID Connect. Only the API uses these, so it checks that they fit together."""

    # Turns tokens on as well.
    oidc_issuer: str | None = None
    oidc_ca_file: FilePath | None = None
    oidc_algorithms: Algorithms = Field(("RS256", "PS256", "ES256"), min_length=1)

    # The web page's client, and the address at which people reach the page.
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_scopes: str = "openid profile email"
    api_public_url: str | None = None

    # The `aud` of services' access tokens. Unset, none is accepted.
    oidc_audience: str | None = None

    oidc_user_claim: str = "email"
    # The whole claim must match. The first group, if there is one, is the user name.
    oidc_user_pattern: re.Pattern[str] | None = None
    oidc_groups_claim: str = "groups"
    # Privileges as `streams token create` takes them, by group and by user name.
    oidc_group_privileges: dict[str, list[str]] = {}
    oidc_user_privileges: dict[str, list[str]] = {}

    oidc_session_hours: float = Field(12, gt=0, le=24 * 365)
    oidc_personal_token_days: float = Field(90, gt=0, le=3650)
