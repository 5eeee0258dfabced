/* CANN's two collectors differ in the config keys and values that they take. Ours follow the full
 * one. */
#ifndef GE_PROF_DIALECT_H
#define GE_PROF_DIALECT_H

enum dialect { DIALECT_FULL, DIALECT_NANO, DIALECT_COUNT };

#endif
