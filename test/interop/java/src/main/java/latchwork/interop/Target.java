package latchwork.interop;

import java.util.List;

/** A Redisson object: its kind, and its name or, for a MultiLock, its members' names. */
record Target(String kind, List<String> names) {}
