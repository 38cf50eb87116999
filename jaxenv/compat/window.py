"""`render(mode="human")`."""

import warnings
from typing import TYPE_CHECKING, Any

from PIL import Image

if TYPE_CHECKING:  # not every Python has Tk
    import tkinter

    from PIL import ImageTk


class Window:
    """A window with that `title`, which opens at the first frame.

    Without a display it warns only once, because scripts render on every step.
    """

    available: bool
    """False once a frame could not be shown. Callers then need not draw any."""

    def __init__(self, title: str) -> None:
        self.available = True
        self._title = title
        self._label: tkinter.Label | None = None
        self._photo: ImageTk.PhotoImage | None = None  # Tk keeps no reference of its own

    def __getstate__(self) -> dict[str, Any]:
        """A copy opens a window of its own."""
        return {**vars(self), "_label": None, "_photo": None}

    def show(self, image: Image.Image) -> None:
        """Put `image` in place of the last frame."""
        try:
            import tkinter

            from PIL import ImageTk
        except ImportError as error:
            return self._give_up(error)
        try:
            if self._label is None:
                self._label = tkinter.Label(tkinter.Tk(className=self._title), borderwidth=0)
                self._label.pack()
            self._photo = ImageTk.PhotoImage(image, master=self._label)
            self._label.configure(image=self._photo)
            self._label.update()
        except tkinter.TclError as error:  # no display, or the user closed the window
            self._give_up(error)

    def close(self) -> None:
        """Close the window, if it is open. Another frame opens it again."""
        if self._label is not None:
            self._label.master.destroy()
            self._label = None
            self._photo = None

    def _give_up(self, error: Exception) -> None:
        self.available = False
        self._label = None
        self._photo = None
        warnings.warn(
            f'There is no window to render in ({error}). Use the mode "rgb_array" for frames.', stacklevel=4
        )
