from tests.support.images import xray

IMAGES = {f"images/{name}.png": xray(at) for at, name in enumerate("abc")}


def used(rows, *columns):
    """Of each image that is used, in the order of their names: its labels, and those columns."""
    rows = rows[rows["left_out"] == "used"].sort_index()
    labels = ["|".join(findings) for findings in rows["findings"]]
    return list(zip(labels, *(rows[name].fillna("") for name in columns), strict=True)) if columns else labels
