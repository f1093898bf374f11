"""The parts of one project on disk, held together."""

from napari_plast.errors import PlastError
from napari_plast.model import Field
from napari_plast.project.recipe import Recipe
from napari_plast.project.store.annotations import keep_catalog, keep_names, keep_records
from napari_plast.project.store.corrections import Corrections
from napari_plast.project.store.database import Database
from napari_plast.project.store.folder import ProjectFolder
from napari_plast.project.store.profiles import Fit, ProfileStore
from napari_plast.project.store.results import Store


class Storage:
    """What the functions of this package read and write."""

    def __init__(self, folder: ProjectFolder) -> None:
        database = Database(folder.path)
        self.folder = folder
        self.results = Store(database)
        self.profiles = ProfileStore(database)
        self.names = keep_names(folder.path)
        self.catalog = keep_catalog(folder.path)
        self.predictions = keep_records(folder.path, "predictions")
        self.reviews = keep_records(folder.path, "reviews")

    @property
    def corrections(self) -> Corrections:
        """The corrections, for the planes that the results were read from."""
        settings = (self.results.read_recipe() or self.folder).settings
        return Corrections(self.folder.path, settings.read)

    def read_field(self, field_id: str) -> Field:
        """Give a field, whose images must be where the project expects them."""
        source = self.folder.source
        if source is not None and not source.exists():
            raise PlastError(
                f"The images are no longer at {source}; run the project on their new place, "
                "which keeps its results."
            )
        return self.results.read_field(field_id, self.folder.image_root)

    def require_recipe(self) -> Recipe:
        """Give the recipe of the latest run."""
        recipe = self.results.read_recipe()
        if recipe is None:
            raise PlastError(f"{self.folder.path} has not been run yet; run the screen first.")
        return recipe

    def require_fit(self) -> Fit:
        """Give the model and profiles."""
        fit = self.profiles.read()
        if fit is None:
            finished = self.results.read_fact("finished")
            cause = "its run kept no cells" if finished else "run the screen to its end first"
            raise PlastError(f"{self.folder.path} has no profiles: {cause}.")
        return fit
