"""Why a file is left out. These words appear in the manifest and in reports."""

from cxrflow.imaging import views

BLANK = "blank image"
CONFLICT = "conflicting labels"
DUPLICATE = "duplicate"
FOR_PROCESSING = views.FOR_PROCESSING
MASK = "mask"
MISSING = "file missing"
NO_LABEL = "no label"
NO_ROW = "not in the label table"
NOT_CHEST = views.NOT_CHEST
NOT_FRONTAL = views.NOT_FRONTAL
NOT_IMAGE = "not an image"
NOT_XRAY = views.NOT_XRAY
OTHER_LABEL = "label not in the recipe"
OTHER_VIEW = "view not in the recipe"
OVERLAP = "overlaps training data"
REFUSED = "refused by the input guard"
SEVERAL_CLASSES = "several classes"
TRAINED_BEFORE = "trained on before"
UNREADABLE = "unreadable"

# Real examples of what the input guard has to refuse.
WRONG_KIND = (NOT_CHEST, NOT_FRONTAL, NOT_XRAY)
