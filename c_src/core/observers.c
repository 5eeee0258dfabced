#include "core/observers.h"

static const struct observers NONE;
const struct observers *observers = &NONE;
