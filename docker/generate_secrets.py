"""Write the secrets that docker-compose.yml requires to an env file that only its owner reads.

A secret that is already there stays: the databases were made with it.
"""

import base64
import os
import secrets
import sys
from pathlib import Path

TOKENS = (
    "POSTGRES_PASSWORD",
    "AIRFLOW_DB_PASSWORD",
    "MLFLOW_DB_PASSWORD",
    "AIRFLOW_ADMIN_PASSWORD",
    "AIRFLOW_JWT_SECRET",
    "AIRFLOW_SECRET_KEY",
    "EXPLORER_TOKEN",
)


def main(file: Path) -> None:
    # Hexadecimal needs no quoting in a URL, JSON or a shell. Tokens are signed with 64 bytes.
    fresh = {name: secrets.token_hex(32 if name.endswith("SECRET") else 16) for name in TOKENS}
    fresh["AIRFLOW_FERNET_KEY"] = base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()
    os.umask(0o077)
    lines = file.read_text("utf-8-sig").splitlines() if file.exists() else []
    present = {line.partition("=")[0].strip() for line in lines}
    added = [f"{name}={value}" for name, value in fresh.items() if name not in present]
    if added:
        file.write_text("".join(f"{line}\n" for line in lines + added), "utf-8")
    file.chmod(0o600)
    print(f"{file}: added {len(added)} secrets. Airflow's admin has AIRFLOW_ADMIN_PASSWORD.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
