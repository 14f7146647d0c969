import com.linkedin.common.*;
import com.linkedin.common.urn.CorpGroupUrn;
import com.linkedin.common.urn.CorpuserUrn;
import com.linkedin.common.urn.GlossaryTermUrn;
import com.linkedin.common.urn.TagUrn;
import com.linkedin.common.urn.Urn;
import com.linkedin.data.ByteString;
import com.linkedin.data.DataMap;
import com.linkedin.data.codec.JacksonDataCodec;
import com.linkedin.data.template.RecordTemplate;
import com.linkedin.data.template.StringMap;
import com.linkedin.datajob.DataJobInfo;
import com.linkedin.datajob.DataJobInputOutput;
import com.linkedin.domain.Domains;
import com.linkedin.events.metadata.ChangeType;
import com.linkedin.mxe.GenericAspect;
import com.linkedin.mxe.MetadataChangeProposal;
import datahub.client.Callback;
import datahub.client.Emitter;
import datahub.client.MetadataWriteResponse;
import datahub.client.kafka.KafkaEmitter;
import datahub.client.kafka.KafkaEmitterConfig;
import datahub.client.rest.RestEmitter;
import datahub.event.MetadataChangeProposalWrapper;
import datahub.shaded.jackson.databind.ObjectMapper;
import java.net.URI;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.concurrent.Future;

/**
 * Creates a job, adds and removes each kind of its lineage, and reads it back.
 *
 * <p>This client has no reader and no patch builder for jobs. So the patches take SDK V2's paths through this
 * client's emitters, and the reply is read into this client's own record classes.
 */
public class DataJobLife {
  static final ObjectMapper JSON = new ObjectMapper();
  static final Map<String, Object> STAMP = Map.of("time", 1, "actor", "urn:li:corpuser:UNKNOWN");
  // The Kafka emitter throws on a null callback. The outcome is read from the future.
  static final Callback IGNORE = new Callback() {
    public void onCompletion(MetadataWriteResponse response) {}

    public void onFailure(Throwable error) {}
  };
  static Emitter emitter;
  static String job;

  public static void main(String[] args) throws Exception {
    job = args[1];
    if (args[0].equals("read")) {
      read(args[2]);
      return;
    }
    emitter = args[0].equals("rest")
        ? RestEmitter.create(settings -> settings.server(args[2]).timeoutSec(60))
        : new KafkaEmitter(KafkaEmitterConfig.builder().bootstrap(args[2]).schemaRegistryUrl(args[3]).build());
    try (Emitter closing = emitter) {
      create();
      editLineage();
    }
  }

  static void create() throws Exception {
    AuditStamp stamp = new AuditStamp().setTime(1).setActor(new CorpuserUrn("etl"));
    upsert(new DataJobInfo().setName("Gr\u00f6\u00dfe \u6e2f").setType(DataJobInfo.Type.create("BATCH"))
        .setDescription("Counts ships").setCustomProperties(new StringMap(Map.of("schedule", "daily"))));
    upsert(new GlobalTags().setTags(new TagAssociationArray(new TagAssociation().setTag(new TagUrn("nightly")))));
    upsert(new Ownership().setLastModified(stamp).setOwners(new OwnerArray(
        new Owner().setOwner(new CorpGroupUrn("dock_team")).setType(OwnershipType.TECHNICAL_OWNER))));
    upsert(new GlossaryTerms().setAuditStamp(stamp).setTerms(new GlossaryTermAssociationArray(
        new GlossaryTermAssociation().setUrn(new GlossaryTermUrn("Cargo")))));
    upsert(new Domains().setDomains(new UrnArray(Urn.createFromString("urn:li:domain:harbour"))));
    patch("dataJobInfo", "add", "3", "customProperties", "retries");
  }

  static void editLineage() throws Exception {
    for (String name : List.of("kept", "dropped")) {
      lineage("add", name);
    }
    lineage("remove", "dropped");
  }

  static void lineage(String operation, String name) throws Exception {
    String input = "urn:li:dataset:(urn:li:dataPlatform:s3,in/" + name + ",PROD)";
    String output = "urn:li:dataset:(urn:li:dataPlatform:s3,out/" + name + ",PROD)";
    String earlier = "urn:li:dataJob:(urn:li:dataFlow:(airflow,harbour,prod)," + name + ")";
    String from = "urn:li:schemaField:(" + input + ",a)", to = "urn:li:schemaField:(" + output + ",b)";
    String aspect = "dataJobInputOutput";
    patch(aspect, operation, edge(input), "inputDatasetEdges", input);
    patch(aspect, operation, edge(output), "outputDatasetEdges", output);
    patch(aspect, operation, edge(earlier), "inputDatajobEdges", earlier);
    patch(aspect, operation, from, "inputDatasetFields", from);
    patch(aspect, operation, to, "outputDatasetFields", to);
    patch(aspect, operation, Map.of("confidenceScore", 0.75), "fineGrainedLineages", "SUM", to, "NONE", from);
  }

  static Map<String, Object> edge(String urn) {
    return Map.of("destinationUrn", urn, "created", STAMP, "lastModified", STAMP);
  }

  static void upsert(RecordTemplate aspect) throws Exception {
    check(emitter.emit(MetadataChangeProposalWrapper.builder()
        .entityType("dataJob").entityUrn(job).upsert().aspect(aspect).build(), IGNORE));
  }

  static void patch(String aspect, String operation, Object value, String... steps) throws Exception {
    Map<String, Object> step = new HashMap<>();
    step.put("op", operation);
    step.put("path", Arrays.stream(steps).map(each -> "/" + each.replace("/", "~1")).reduce("", String::concat));
    step.put("value", operation.equals("add") ? value : null);
    GenericAspect body = new GenericAspect().setContentType("application/json-patch+json")
        .setValue(ByteString.copy(JSON.writeValueAsBytes(List.of(step))));
    check(emitter.emit(new MetadataChangeProposal().setEntityType("dataJob").setEntityUrn(Urn.createFromString(job))
        .setChangeType(ChangeType.PATCH).setAspectName(aspect).setAspect(body), IGNORE));
  }

  static void check(Future<MetadataWriteResponse> sent) throws Exception {
    if (!sent.get().isSuccess()) {
      throw new IllegalStateException(sent.get().getResponseContent());
    }
  }

  /** Prints what the getters return, as JSON. */
  static void read(String server) throws Exception {
    URI address = URI.create(server + "/entitiesV2/" + URLEncoder.encode(job, StandardCharsets.UTF_8));
    DataMap aspects = new JacksonDataCodec().readMap(address.toURL().openStream()).getDataMap("aspects");
    DataJobInfo info = new DataJobInfo(value(aspects, "dataJobInfo"));
    DataJobInputOutput lineage = new DataJobInputOutput(value(aspects, "dataJobInputOutput"));
    Map<String, Object> seen = new TreeMap<>();
    seen.put("name", info.getName());
    seen.put("description", info.getDescription());
    seen.put("properties", info.getCustomProperties());
    seen.put("tags", texts(new GlobalTags(value(aspects, "globalTags")).getTags(), TagAssociation::getTag));
    seen.put("owners", texts(new Ownership(value(aspects, "ownership")).getOwners(), Owner::getOwner));
    seen.put("terms", texts(new GlossaryTerms(value(aspects, "glossaryTerms")).getTerms(), GlossaryTermAssociation::getUrn));
    seen.put("domains", texts(new Domains(value(aspects, "domains")).getDomains(), urn -> urn));
    for (String edges : List.of("inputDatasetEdges", "outputDatasetEdges", "inputDatajobEdges")) {
      seen.put(edges, texts(lineage.data().getDataList(edges), edge -> ((DataMap) edge).get("destinationUrn")));
    }
    seen.put("inputFields", texts(lineage.getInputDatasetFields(), urn -> urn));
    seen.put("outputFields", texts(lineage.getOutputDatasetFields(), urn -> urn));
    seen.put("columns", texts(lineage.getFineGrainedLineages(), entry -> entry.getUpstreams() + " "
        + entry.getTransformOperation() + " " + entry.getConfidenceScore() + " " + entry.getDownstreams()));
    System.out.write(JSON.writeValueAsBytes(seen));
    System.out.flush();
  }

  static DataMap value(DataMap aspects, String name) {
    return aspects.getDataMap(name).getDataMap("value");
  }

  static <T> List<String> texts(List<T> items, java.util.function.Function<T, Object> part) {
    return items.stream().map(part).map(String::valueOf).toList();
  }
}
