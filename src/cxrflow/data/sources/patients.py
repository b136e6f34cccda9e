"""Whose image each is: by the source's table, the DICOM tag or the folder, and failing those by the study."""

import pandas as pd

# An id is a placeholder if it has at least so many studies, and they are over such a share of all. Taking a
# real patient for one would put them in two splits, and a long stay in intensive care does leave a hundred films.
PLACEHOLDER_FROM = ((10, 1 / 2), (40, 1 / 5), (250, 0))
_CANDIDATES = ["export", "namespace", "listed_id", "tagged_id", "folder", "study"]


def identify_patients(rows: pd.DataFrame) -> pd.DataFrame:
    """Replace the candidates' columns by `patient`, `by_study` and `placeholder`."""
    own = rows[rows["namespace"].eq("") & rows["hash"].notna()]  # A public set's ids are known to be real.
    one_uid = rows["study"].isin(_placeholders(own["study"], own["hash"], own["export"]))
    study = rows["study"].mask(one_uid)
    # Where there are no UIDs to count, each image that a table lists is a study.
    studies = {"listed_id": study.fillna(rows["hash"]), "tagged_id": study.mask(one_uid, rows["hash"])}
    shared = {name: rows[name].isin(_placeholders(own[name], studies[name], own["export"])) for name in studies}
    named = rows["listed_id"].mask(shared["listed_id"]).fillna(rows["tagged_id"].mask(shared["tagged_id"]))
    patient = named.fillna(rows["folder"])
    return rows.drop(columns=_CANDIDATES).assign(
        patient=rows["namespace"] + "/" + patient.fillna(study),
        by_study=patient.isna() & study.notna(),
        placeholder=(shared["listed_id"] | shared["tagged_id"]) & named.isna(),
    )


def _placeholders(ids: pd.Series, studies: pd.Series, exports: pd.Series) -> set[str]:
    """Those of the whole source, and those of any one of its exports."""
    table = pd.DataFrame({"id": ids, "study": studies.loc[ids.index], "export": exports})
    found: set[str] = set()
    for whole, part in (True, table), *((False, part) for _, part in table.groupby("export")):
        counts, total = part.groupby("id")["study"].nunique(), part["study"].nunique()
        for fewest, share in PLACEHOLDER_FROM[0 if whole else 1 :]:  # A small addition may well be one patient's.
            found.update(counts.index[(counts >= fewest) & (counts > share * total)])
    return found
