"""The state of a site, as the records that kernels update in place.

A *stream* is the frames of one counter: a sender's, or a link's where each destination has its own.
A field that holds a `time` is a date. `now`, and the moments that are compared with it, are seconds
on the site's own clock, which leaves out the time in which motewatch could hear nobody.

Records refer to each other by row, and -1 is none.
"""
