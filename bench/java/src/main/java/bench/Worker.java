package bench;

import com.google.gson.Gson;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Answers the harness's requests until its input ends. */
public final class Worker {
  private record Request(String op, Job job) {}

  private final Map<Job.Endpoint, List<Client>> clients = new HashMap<>();
  private Round round;

  public static void main(String[] args) throws Exception {
    var gson = new Gson();
    var worker = new Worker();
    var input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      Map<String, Object> reply;
      try {
        reply = Map.of("result", worker.answer(gson.fromJson(line, Request.class)));
      } catch (Exception error) {
        reply = Map.of("error", error.toString());
      }
      System.out.println(gson.toJson(reply));
    }
    System.exit(0);
  }

  private Object answer(Request request) throws Exception {
    if (request.op().equals("run")) return round.run();
    Job job = request.job();
    List<Client> kept = clients.computeIfAbsent(job.endpoint(), endpoint -> new ArrayList<>());
    while (kept.size() < job.clients()) kept.add(new Client(job.endpoint()));
    round = new Round(job, List.copyOf(kept));
    round.setUp();
    return true;
  }
}
