"""The public sets that the papers use, and where their publishers keep them."""

from dataclasses import dataclass

from cxrflow.errors import CxrflowError


@dataclass(frozen=True)
class PublicSet:
    title: str
    page: str
    size: str
    licence: str
    archive: str | None = None  # A zip file's URL,
    kaggle: str | None = None  # or its handle on Kaggle: OWNER/NAME, or a competition's name.


PUBLIC_SETS = {
    "cohen": PublicSet(
        "COVID-19 Image Data Collection (Cohen, Morrison and Dao, arXiv:2003.11597)",
        "https://github.com/ieee8023/covid-chestxray-dataset",
        "under 1 GB",
        "for each image, in metadata.csv; many are CC BY-NC-SA or CC BY-NC-ND, and many state none",
        archive="https://github.com/ieee8023/covid-chestxray-dataset/archive/refs/heads/master.zip",
    ),
    "radiography": PublicSet(
        "COVID-19 Radiography Database (Chowdhury et al., IEEE Access 8, 2020; Rahman et al., arXiv:2012.02238)",
        "https://www.kaggle.com/datasets/tawsifurrahman/covid19-radiography-database",
        "about 0.8 GB",
        "the publisher names none, and asks for both citations",
        kaggle="tawsifurrahman/covid19-radiography-database",
    ),
    "kermany": PublicSet(
        "Chest X-Ray Images (Kermany, Zhang and Goldbaum, Mendeley Data V2, 2018)",
        "https://data.mendeley.com/datasets/rscbjbr9sj/2",
        "1.2 GB",
        "CC BY 4.0",
        archive="https://data.mendeley.com/public-files/datasets/rscbjbr9sj/files/"
        "f12eaf6d-6023-432f-acc9-80c9d7393433/file_downloaded",
    ),
    "nih": PublicSet(
        "ChestX-ray14 (NIH Clinical Center; Wang et al., IEEE CVPR 2017)",
        "https://www.kaggle.com/datasets/nih-chest-xrays/data",
        "about 45 GB",
        "no restrictions; link https://nihcc.app.box.com/v/ChestXray-NIHCC, cite the paper and acknowledge the NIH",
        kaggle="nih-chest-xrays/data",
    ),
    "rsna": PublicSet(
        "RSNA Pneumonia Detection Challenge (Shih et al., Radiology: Artificial Intelligence 1(1), 2019; NIH's images)",
        "https://www.kaggle.com/competitions/rsna-pneumonia-detection-challenge",
        "about 4 GB",
        "the competition's rules: accept them on that page, and set KAGGLE_API_TOKEN to your account's token",
        kaggle="rsna-pneumonia-detection-challenge",
    ),
}


def public_set(name: str) -> PublicSet:
    if name.lower() not in PUBLIC_SETS:
        raise CxrflowError(f"there is no public set {name} (there is {', '.join(PUBLIC_SETS)})")
    return PUBLIC_SETS[name.lower()]
