"""`cxrflow cluster check`: what a run would find missing on a cluster, before one is started."""
