"""Notebook display for anything that `uidjax.draw` can draw."""


class Drawable:
    def _repr_svg_(self) -> str | None:
        # Through the package's front door, so that no lower layer depends on the pictures.
        import uidjax

        try:
            return uidjax.draw(self)
        except uidjax.TooLargeError:
            return None
