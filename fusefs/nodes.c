/* Counts the kernel's references to nodes. A node's ID is its address. */
#include "fusefs/nodes.h"

#include <pthread.h>

struct Nodes {
    Node root;
    pthread_mutex_t lock;
    GHashTable *all;      /* a set: the kernel does not forget its nodes when it unmounts */
    GHashTable *newest;   /* by inode number */
    GHashTable *listings; /* a set */
};

static void node_free(void *data)
{
    Node *node = data;
    content_unref(node->content);
    place_clear(&node->place);
    g_free(node);
}

Nodes *nodes_new(void)
{
    Nodes *nodes = g_new0(Nodes, 1);
    nodes->root.place = tree_root();
    pthread_mutex_init(&nodes->lock, NULL);
    nodes->all = g_hash_table_new_full(NULL, NULL, node_free, NULL);
    nodes->newest = g_hash_table_new(g_int64_hash, g_int64_equal);
    nodes->listings = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)g_byte_array_unref, NULL);
    return nodes;
}

void nodes_free(Nodes *nodes)
{
    g_hash_table_unref(nodes->listings);
    g_hash_table_unref(nodes->newest);
    g_hash_table_unref(nodes->all);
    pthread_mutex_destroy(&nodes->lock);
    g_free(nodes);
}

Node *nodes_get(Nodes *nodes, fuse_ino_t id)
{
    return id == FUSE_ROOT_ID ? &nodes->root : (Node *)(uintptr_t)id;
}

static bool can_stand_for(const Node *node, const Place *place)
{
    if (place->kind == PLACE_TEXT || place->kind == PLACE_RESULT)
        return place->content && place->content == node->content;
    return true;
}

fuse_ino_t nodes_enter(Nodes *nodes, Place *place)
{
    pthread_mutex_lock(&nodes->lock);
    Node *node = g_hash_table_lookup(nodes->newest, &place->inode);
    if (!node || !can_stand_for(node, place)) {
        node = g_new0(Node, 1);
        node->content = g_steal_pointer(&place->content);
        node->place = *place;
        *place = (Place){0};
        g_hash_table_add(nodes->all, node);
        g_hash_table_replace(nodes->newest, &node->place.inode, node);
    }
    node->lookups++;
    pthread_mutex_unlock(&nodes->lock);
    place_clear(place);
    return (uintptr_t)node;
}

void nodes_forget(Nodes *nodes, fuse_ino_t id, uint64_t lookups)
{
    Node *node = nodes_get(nodes, id);
    pthread_mutex_lock(&nodes->lock);
    bool forgotten = id != FUSE_ROOT_ID && (node->lookups -= lookups) == 0;
    if (forgotten) {
        g_hash_table_steal(nodes->all, node);
        if (g_hash_table_lookup(nodes->newest, &node->place.inode) == node)
            g_hash_table_remove(nodes->newest, &node->place.inode);
    }
    pthread_mutex_unlock(&nodes->lock);
    if (forgotten)
        node_free(node);
}

GByteArray *nodes_add_listing(Nodes *nodes)
{
    GByteArray *listing = g_byte_array_new();
    pthread_mutex_lock(&nodes->lock);
    g_hash_table_add(nodes->listings, listing);
    pthread_mutex_unlock(&nodes->lock);
    return listing;
}

void nodes_remove_listing(Nodes *nodes, GByteArray *listing)
{
    pthread_mutex_lock(&nodes->lock);
    g_hash_table_remove(nodes->listings, listing);
    pthread_mutex_unlock(&nodes->lock);
}

/* Storing the last byte in the page cache sets the size there: without it, sendfile would trust the
 * 0 that it saw while the result was pending. Bytes in memory go whole, which saves their read.
 * This cannot wait on a read of the same page, since the node has never been open. */
static void prime(struct fuse_session *session, const Node *node, const Content *content)
{
    struct fuse_bufvec bytes = FUSE_BUFVEC_INIT(content->size);
    if (content->fd < 0)
        bytes.buf[0].mem = (void *)content->bytes;
    else
        bytes.buf[0] = (struct fuse_buf){.size = 1,
                                         .flags = FUSE_BUF_IS_FD | FUSE_BUF_FD_SEEK,
                                         .fd = content->fd,
                                         .pos = (off_t)content->size - 1};
    if (content->size > 0)
        fuse_lowlevel_notify_store(session, (uintptr_t)node, bytes.buf[0].pos, &bytes,
                                   FUSE_BUF_NO_SPLICE);
}

Content *nodes_open(Nodes *nodes, struct fuse_session *session, Node *node, Content *content)
{
    pthread_mutex_lock(&nodes->lock);
    if (!node->content)
        node->content = content_ref(content);
    content = content_begin_use(node->content) ? node->content : NULL;
    if (content && !node->primed)
        prime(session, node, content);
    node->primed = true;
    pthread_mutex_unlock(&nodes->lock);
    return content;
}
