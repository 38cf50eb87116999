"""`render(mode="human")`."""

import warnings
from typing import Any

from PIL import Image


class Window:
    """Opens at the first frame. Without a display it warns once, because scripts render on every step."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._label: Any = None
        self.available = True

    def __getstate__(self) -> dict[str, Any]:
        """A copy opens a window of its own."""
        return {**vars(self), "_label": None}

    def show(self, image: Image.Image) -> None:
        try:
            import tkinter

            from PIL import ImageTk
        except ImportError as error:
            return self._give_up(error)
        try:
            if self._label is None:
                self._label = tkinter.Label(tkinter.Tk(className=self._title), borderwidth=0)
                self._label.pack()
            self._label.photo = ImageTk.PhotoImage(
                image, master=self._label
            )  # Tk keeps no reference of its own
            self._label.configure(image=self._label.photo)
            self._label.update()
        except tkinter.TclError as error:  # no display, or the user closed the window
            self._give_up(error)

    def close(self) -> None:
        if self._label is not None:
            self._label.master.destroy()
            self._label = None

    def _give_up(self, error: Exception) -> None:
        self._label, self.available = None, False
        warnings.warn(
            f'There is no window to render in ({error}). Use the mode "rgb_array" for frames.', stacklevel=4
        )
