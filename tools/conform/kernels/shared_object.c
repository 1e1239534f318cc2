/* The bytes of host_kernel.c as a shared object, so that the command needs no file beside it. */
__asm__(
    ".pushsection .rodata\n"
    ".global shared_object_start, shared_object_end\n"
    ".hidden shared_object_start, shared_object_end\n"
    "shared_object_start: .incbin \"" SHARED_OBJECT
    "\"\n"
    "shared_object_end:\n"
    ".popsection\n");
