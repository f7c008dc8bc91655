"""Source, segmenter, effect and sink, joined by bounded queues."""
