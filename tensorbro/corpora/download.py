"""Downloads a corpus with a progress bar, and keeps it only if its checksum is right."""

import http.client
import shutil
import urllib.request
from pathlib import Path

from tqdm import tqdm

from tensorbro.errors import UserError
from tensorbro.files import file_digest, replacing

TIMEOUT_SECONDS = 20


def download(url: str, sha256: str, target: Path) -> None:
    by_hand = f"Get the file by hand and save it as {target}, or use --data smalltalk."
    with replacing(target) as scratch:
        try:
            with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
                size = int(response.headers.get("Content-Length", 0)) or None
                with (
                    scratch.open("wb") as file,
                    tqdm.wrapattr(file, "write", total=size, desc=target.name) as counted,
                ):
                    shutil.copyfileobj(response, counted)
        except (OSError, http.client.HTTPException) as error:
            reason = getattr(error, "reason", error)
            raise UserError(f"Could not download {url}: {reason}.\n{by_hand}") from None
        if file_digest(scratch) != sha256:
            page = scratch.read_bytes().lstrip().startswith(b"<")
            what = "a web page, not the corpus" if page else "a file with the wrong checksum"
            raise UserError(f"{url} sent {what}.\n{by_hand}")
