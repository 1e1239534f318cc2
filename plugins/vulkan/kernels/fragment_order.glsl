// Which unit of a plane of 32 holds which elements of a 16 x 8 x 16 multiply. Vulkan leaves that
// open, so the host has fragment_order.comp check that a device does as this says.
//
// Four neighbouring units share a line: a row of the left operand or of the sums, or a column of the
// right operand. Each holds one pair out of every eight elements of it. It has the pairs of line
// `own_line()` first, and then, in a matrix of 16 rows, those of the line eight further on.

uint own_line() { return gl_SubgroupInvocationID / 4; }
uint own_pair() { return gl_SubgroupInvocationID % 4; }
