package bench;

import java.util.List;

/** One round, as protocol.ts describes it. */
record Job(
    String pattern, String call, int clients, int flows, String names, String section, int permits,
    Endpoint endpoint, String name, String counterKey, double seconds) {

  record Endpoint(List<Integer> ports, boolean cluster) {}
}
