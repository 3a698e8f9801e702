/* agent/images.h: the node's images: fetching each once, within the step's patience, and accounting for their space. */
#pragma once
#include "agent/state.h"

/* The current image of that file for that build, whose fetch may only now be starting. NULL if memory runs out. */
struct image *images_get(struct agent *agent, const char *file, const struct build *build, const char *switches);

/* Opens a ready image for one more copy. Fails if that would not fit on the node. */
int images_take_copy(struct agent *agent, struct image *image, struct error *err);
void images_return_copy(struct agent *agent, struct image *image);

/* For the report, once a copy is in place. */
void images_count(struct agent *agent, struct image *image);

/* The file has new entries for that build, which its next fill must have too. */
void images_expire(struct agent *agent, const char *file, const char *build_id);

void images_advance(struct agent *agent);

/* Ends all fetches, and leaves behind those that have not ended by `deadline`. */
void images_abandon(struct agent *agent, int64_t deadline);
