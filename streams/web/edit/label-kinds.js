// How each kind of label is named, made, added and removed.

import { mutate } from "./mutations.js";

export const SYSTEM_TYPE = "urn:li:ownershipType:__system__";

const TAKEN = 409;

const urnsOf = (items) => items.map(({ urn }) => urn);

const randomId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Makes a new label, and gives its URN. Called again after a lost reply, it makes no second one. */
export async function create(kind, item) {
  // Connectors know a tag by its name, so that is its id where it can be.
  item.id ??= kind.type === "tag" && /^[\w .:/-]+$/.test(item.name) ? item.name : randomId();
  try {
    return await mutate(...kind.creation, { id: item.id, name: item.name });
  } catch (error) {
    if (error.status === 0) item.mayBeMade = true;
    if (error.status !== TAKEN) throw error;
    if (item.mayBeMade) return `urn:li:${kind.type}:${item.id}`;
    item.id = randomId();
    return create(kind, item);
  }
}

const setDomain = (domainUrn, resources) =>
  mutate("batchSetDomain", "BatchSetDomainInput", { domainUrn, resources });

export const KINDS = {
  tags: {
    title: "tags",
    noun: "tag",
    type: "tag",
    aspect: "globalTags",
    creation: ["createTag", "CreateTagInput"],
    add: (items, resources) =>
      mutate("batchAddTags", "BatchAddTagsInput", { tagUrns: urnsOf(items), resources }),
    remove: ({ urn }, resources) =>
      mutate("batchRemoveTags", "BatchRemoveTagsInput", { tagUrns: [urn], resources }),
  },
  terms: {
    title: "terms",
    noun: "term",
    type: "glossaryTerm",
    aspect: "glossaryTerms",
    creation: ["createGlossaryTerm", "CreateGlossaryEntityInput"],
    add: (items, resources) =>
      mutate("batchAddTerms", "BatchAddTermsInput", { termUrns: urnsOf(items), resources }),
    remove: ({ urn }, resources) =>
      mutate("batchRemoveTerms", "BatchRemoveTermsInput", { termUrns: [urn], resources }),
  },
  owners: {
    title: "owners",
    aspect: "ownership",
    noun: "user or a group",
    add(items, resources) {
      const owners = items.map(({ urn, type_urn }) =>
        // A built-in type goes by its name, which a token limited to some URNs may use too.
        type_urn.startsWith(SYSTEM_TYPE)
          ? { ownerUrn: urn, type: type_urn.slice(SYSTEM_TYPE.length).toUpperCase() }
          : { ownerUrn: urn, ownershipTypeUrn: type_urn },
      );
      return mutate("batchAddOwners", "BatchAddOwnersInput", { owners, resources });
    },
    remove({ urn, type_urn }, resources) {
      const input = { ownerUrns: [urn], ownershipTypeUrn: type_urn, resources };
      return mutate("batchRemoveOwners", "BatchRemoveOwnersInput", input);
    },
  },
  domains: {
    title: "domain",
    noun: "domain",
    type: "domain",
    aspect: "domains",
    isSingle: true,
    creation: ["createDomain", "CreateDomainInput"],
    add: ([{ urn }], resources) => setDomain(urn, resources),
    remove: (_, resources) => setDomain(undefined, resources),
  },
};
