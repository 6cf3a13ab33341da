"""Files from the Hugging Face hub: the only requests that fruitzoo makes."""

from pathlib import Path

from fruitzoo.card import Trunk
from fruitzoo.errors import FruitzooError
from fruitzoo.folder import CARD, GRAPH, TRUNK, Contents, assemble, read_card


def fetch(trunk: Trunk) -> Path:
    """The cache folder that holds the trunk's files, named for their revision. Cached files cost no request."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    revision = trunk.revision
    for file in trunk.files:
        try:
            path = try_to_load_from_cache(trunk.repo, file, revision=revision)
            if not isinstance(path, str):
                path = hf_hub_download(trunk.repo, file, revision=revision)
        except Exception as error:  # the client raises its own errors, and those of its HTTP library
            raise FruitzooError(
                f"{file} of {trunk.repo} is not in the cache, and could not be downloaded from huggingface.co "
                f"({type(error).__name__}). Check the name and the network, or copy the hub cache here."
            ) from error
        folder = Path(path).parent
        revision = folder.name
    return folder


def fetch_grader(address: str) -> Path:
    """The cache folder of the grader at `owner/name` or `owner/name@revision`."""
    repo, _, revision = address.partition("@")
    folder = fetch(Trunk(repo, revision or None, (CARD,)))
    return fetch(Trunk(repo, folder.name, (CARD, *read_card(folder).files)))


def trunk_files(contents: Contents) -> dict[str, Path]:
    """Where the files of a grader's frozen trunk are: in its folder if it was pulled, or else in the cache."""
    trunk = contents.card.network.trunk
    if trunk is None or not trunk.files:
        return {}
    pulled = {name: file for name in trunk.files if isinstance(file := contents.files.get(TRUNK + name), Path)}
    if len(pulled) == len(trunk.files):
        return pulled
    folder = fetch(trunk)
    return {name: folder / name for name in trunk.files}


def pull(contents: Contents) -> Contents:
    """The same grader with its frozen trunk inside, so that it needs no network."""
    trunk = {} if GRAPH in contents.files else trunk_files(contents)
    files = {**contents.files, **{TRUNK + name: path for name, path in trunk.items()}}
    return assemble(contents.card, files, contents.heads()) if trunk else contents
