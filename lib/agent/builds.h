/* agent/builds.h: learns which MIOpen build each user has. */
#pragma once
#include "agent/state.h"

/* Starts a child for it, unless another user has the same file mapped. */
void builds_identify(struct agent *agent, struct user *user);

/* Takes the results of the children that identify builds. */
void builds_advance(struct agent *agent);

/* Starts reading what the key `library` names, if need be. False until the outcome is known. */
bool builds_library_is_read(struct agent *agent);
