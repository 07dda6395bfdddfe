"""What JupyterLab's "Revert to Checkpoint" goes back to. Only its server imports this."""

import gzip
from pathlib import Path
from typing import Any

from jupyter_server.services.contents.filecheckpoints import AsyncFileCheckpoints

from gpt2lib.files import write_file

_ID = "checkpoint"


class Checkpoints(AsyncFileCheckpoints):
    """Beside each file, as Jupyter's are, but private, and packed so that grep skips old stubs.

    Jupyter's own go to a temporary folder, shared by all, wherever they cannot be written.
    """

    def checkpoint_path(self, checkpoint_id: str, path: str) -> str:
        file = Path(self._get_os_path(path.strip("/")))
        return str(file.parent / ".ipynb_checkpoints" / f"{file.name}-{checkpoint_id}.gz")

    def _make_room(self, checkpoint: str) -> None:
        Path(checkpoint).parent.mkdir(exist_ok=True)
        Path(checkpoint).parent.chmod(0o700)

    async def create_checkpoint(self, contents_mgr: Any, path: str) -> Any:
        checkpoint = self.checkpoint_path(_ID, path)
        with self.perm_to_403():
            packed = gzip.compress(Path(contents_mgr._get_os_path(path)).read_bytes(), 1)
            self._make_room(checkpoint)
            write_file(Path(checkpoint), packed)
        return await self.checkpoint_model(_ID, checkpoint)

    async def restore_checkpoint(self, contents_mgr: Any, checkpoint_id: str, path: str) -> None:
        with self.perm_to_403():
            packed = Path(self.checkpoint_path(checkpoint_id, path)).read_bytes()
            write_file(Path(contents_mgr._get_os_path(path)), gzip.decompress(packed))

    async def rename_checkpoint(self, checkpoint_id: str, old_path: str, new_path: str) -> None:
        self._make_room(self.checkpoint_path(checkpoint_id, new_path))
        await super().rename_checkpoint(checkpoint_id, old_path, new_path)
