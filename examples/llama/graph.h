/* All the CUDA that this engine has of its own: a stream, and a graph captured from it. The driver is opened at run
 * time, so the program builds with no toolkit and runs with no GPU. */
#ifndef LLAMA_GRAPH_H
#define LLAMA_GRAPH_H

#include <tilert.h>

typedef struct Graph Graph;

/* Makes the GPU's primary context current, which is the one that tilert opens. */
tilert_stream stream_create(int ordinal);
void stream_destroy(tilert_stream stream, int ordinal);

/* What is launched on the stream between these two does not run, but becomes the graph. */
void graph_begin(tilert_stream stream);
Graph* graph_end(tilert_stream stream);
void graph_launch(Graph* graph, tilert_stream stream);
void graph_destroy(Graph* graph);

#endif
