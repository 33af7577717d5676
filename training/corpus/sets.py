"""Where each set of the corpus comes from. The model card has their terms."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from heatcount.imaging.pixels import Modality, Size
from heatcount.training.corpus import readers
from heatcount.training.corpus.pictures import Picture


@dataclass(frozen=True)
class PublicSet:
    """A part of a repository on GitHub."""

    repository: str
    commit: str
    folder: str
    read: Callable[[Path], Iterator[Picture]]
    modality: Modality = "rgb"
    size: Size | None = None
    """Gives a stretched export its shape back."""
    longest_side: int | None = None

    @property
    def clone_name(self) -> str:
        """The folder that `git clone` makes."""
        return self.repository.partition("/")[2]


_AERIAL = "Rehoth27/Dataset-aerial-images-of-human-for-human-detection-using-drone-tech", "4018a8cbe830"
_HUMANS = "brianhuster/human-dataset", "9d1b33ddbecf"
_VOC = "smsjb/voc", "17a579fd1c4e"
_FOOTBALL = "Yazangthb/football_ML", "f4287a9ea43d"
_HOUSES = "emanhamed/Houses-dataset", "5e1482195005"
_CALITERRA = "OpenDroneMap/odm_data_caliterra", "bec3dc7296e9"
_SENECA = "OpenDroneMap/odm_data_seneca", "9220acfdca75"
_HIT_UAV = "suojiashun/HIT-UAV-Infrared-Thermal-Dataset", "f8100db7ce3a"
_ASL = "Frostofree/Flood-Survivor-Detection", "c824727d4812"
_AVALANCHE = "Cipher-unhsiV/Avalanche-Victim-Detector", "cb1442e45d66"
_CHEETAHS = "Abdulrehman786302/Cheetah-detection-from-thermal-images", "1c0be1a488c3"
_CATS = "CATS-Lab/Field-data-Drone-View-Vehicle-Image-Set", "77ff67e0fc3d"
_UNICAMP = "SimoesDP/Unicamp-UAV-Dataset", "9e065904c490"
_VISDRONE = "GwangPyo/visdrone_dataset", "1cffce9eef45"
_PETS = "vinicius-damin/trajectory-analysis-CV-IST", "8a975f8342b9"

SETS = {
    "aerial": PublicSet(*_AERIAL, "files/dataset", readers.aerial, longest_side=1600),
    "straight-down": PublicSet(*_HUMANS, ".", readers.straight_down, size=(740, 416)),
    "coco-people": PublicSet(*_HUMANS, ".", readers.coco_people),
    "voc-people": PublicSet(*_VOC, ".", readers.voc_people),
    "voc-nobody": PublicSet(*_VOC, ".", readers.voc_nobody),
    "football": PublicSet(*_FOOTBALL, "training/football-players-detection-1", readers.football),
    "houses": PublicSet(*_HOUSES, "Houses Dataset", readers.houses, longest_side=800),
    "caliterra": PublicSet(*_CALITERRA, "images", readers.mapping_flight, longest_side=1600),
    "seneca": PublicSet(*_SENECA, "images", readers.mapping_flight, longest_side=1600),
    "hit-uav": PublicSet(*_HIT_UAV, "normal_xml", readers.hit_uav, "thermal"),
    "asl-tid": PublicSet(*_ASL, "datasets/ASL-TID", readers.roboflow_people, "thermal", size=(416, 329)),
    "avalanche": PublicSet(*_AVALANCHE, "Dataset", readers.roboflow_people, "thermal", size=(416, 312)),
    "cheetahs": PublicSet(*_CHEETAHS, "data", readers.cheetahs, "thermal"),
    # These have no labels.
    "open-images": PublicSet(*_HUMANS, ".", readers.open_images, size=(480, 384)),
    "crossings": PublicSet(*_HUMANS, ".", readers.crossings, size=(480, 384)),
    "street-from-above": PublicSet(*_CATS, "images", readers.street_from_above),
    # These are for non-commercial use. They have no training split, and only measure.
    "unicamp": PublicSet(*_UNICAMP, ".", readers.unicamp),
    "visdrone-district": PublicSet(*_VISDRONE, "visdrone_sample", readers.visdrone_district),
    "low-drone": PublicSet(*_HUMANS, ".", readers.low_drone, size=(624, 416)),
    "pets": PublicSet(*_PETS, ".", readers.pets),
}
