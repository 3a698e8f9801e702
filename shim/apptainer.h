/* apptainer.h: brings the shim into the container of an Apptainer or Singularity that is about to start. */
#pragma once

/* In any other program it does nothing. There it may start the program anew, with other variables. */
void apptainer_prepare(int count, char **arguments);
